"""A linear model and a forest, on the median beat and the rhythm. The agent never gets this file."""

from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, find_peaks, sosfiltfilt
from sklearn.ensemble import ExtraTreesRegressor, VotingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SECONDS = np.r_[-0.24:-0.06:0.02, -0.06:0.08:0.008, 0.08:0.46:0.02]  # around the QRS, where it is densest


def features(recording: Any) -> Any:
    fs = recording.fs
    signal = sosfiltfilt(butter(2, (0.5, 45), "bandpass", fs=fs, output="sos"), recording.signal, axis=0)
    slope = np.linalg.norm(np.gradient(signal, axis=0), axis=1)
    energy = uniform_filter1d(uniform_filter1d(slope**2, int(0.08 * fs)), int(0.04 * fs))
    beats, _ = find_peaks(energy, height=0.3 * np.percentile(energy, 98), distance=0.3 * fs)
    beats = beats if len(beats) > 2 else np.arange(1, 4) * len(signal) // 4
    samples = (beats[:, None] + np.rint(SECONDS * fs).astype(int)).clip(0, len(signal) - 1)
    beat = np.median(signal[samples], axis=0)
    beat -= beat[8]  # the PR segment
    waves = np.split(beat, np.searchsorted(SECONDS, (-0.061, 0.079)))
    sizes = [extreme(wave, axis=0) for wave in waves for extreme in (np.max, np.min, np.ptp)]
    intervals = np.diff(beats) / fs
    rhythm = [np.median(intervals), np.log(np.median(np.abs(np.diff(intervals))) + 0.002)]
    shape = np.r_[beat.ravel(), *sizes, np.linalg.norm(beat, axis=1)]
    return np.r_[np.arcsinh(shape / 0.2), np.log(np.median(slope[samples], axis=0) + 1e-4), rhythm]


def fit(train: list[Any]) -> Any:
    linear = make_pipeline(StandardScaler(), RidgeCV(np.logspace(1, 5, 17)))
    forest = ExtraTreesRegressor(150, min_samples_leaf=3, max_features=0.2, random_state=0)
    model = VotingRegressor([("linear", linear), ("forest", forest)])
    return model.fit([features(each) for each in train], [each.target for each in train])


def predict(model: Any, recording: Any) -> Any:
    return model.predict([features(recording)])[0]

from runtime.running.trial import Trial
from runtime.running.wire import Message
from runtime.scores.conditions import Noise
from runtime.scores.evidence import Answers, Outcome
from runtime.settings import Cohort


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    public, hidden, subjects = cohort.part("public"), cohort.part("hidden"), cohort.subjects("hidden")
    worker, noise = trial.start(), Noise(cohort.part("extra"), trial.protocol["fs"])
    worker.call(Message("fit", arrays={name: public.load(name) for name in public.arrays}), public=True)
    true, answers = [hidden.load(f"{name}.signal") for name in subjects], []
    for name, signal in zip(subjects, true, strict=True):
        noisy = signal + trial.protocol["noise_mv"] * noise.stretch(signal.shape, hidden.secret(name))
        answers.append(worker.answer(Message("predict", arrays={"noisy": noisy}), signal.shape))
    return Outcome(evidence=Answers(true, answers, list(subjects.values())))

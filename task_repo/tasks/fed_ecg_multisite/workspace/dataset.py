"""The sample, ready to use: `from dataset import load_sites, load_patients`."""

from public.sites import Site, read_sites
from runtime.settings import load_settings


def load_sites() -> list[Site]:
    """What `train` is given, for each hospital. The arrays are read-only: copy one before you change it."""
    return read_sites(load_settings().cohort().part("public"))


def load_patients() -> dict[str, list[str]]:
    """For each hospital, the patient of each recording. Keep a patient on one side of any split."""
    sites = load_settings().cohort().part("public").info["sites"]
    return {name: site["subjects"] for name, site in sites.items()}

"""Builds and publishes the images that a plan lacks."""

import docker
from sforge.harness.config import load_config

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness import cluster
from ecg_edgebench.harness.plan import Plan
from ecg_edgebench.harness.session import open_session
from ecg_edgebench.task.bundles import Package


def prepare(plan: Plan, package: Package, client: docker.DockerClient) -> str:
    """Gives the task's instructions, as the delivery has them."""
    config = load_config()
    remote = cluster.connect(config) if plan.backend == "k8s" else None
    with open_session(client, package.task, plan.delivery) as session:
        session.build(package)
    for tag in (session.spec.work_image_key, session.spec.judge_image_key):
        if remote and not remote.image_exists(tag):
            cluster.publish(client, config, tag)
            if not remote.image_exists(tag):
                raise CannotDo(f"{tag} was pushed, but SForge cannot find it. {cluster.BY_NETWORK}")
    return str(session.spec.work.agent_query)

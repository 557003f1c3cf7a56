"""What a real API server, scheduler and controllers make of the manifests."""

import json
from copy import deepcopy

import pytest

from tests.deploy.kubernetes import Cluster
from tests.deploy.rendering import K8S, named, pod_templates, render
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

GPU = "nvidia.com/gpu"
NAME = "app.kubernetes.io/name"
GENERATOR = "generator-flux-1-dev"


def node(name, cpus, memory, gpus=0):
    room = {"cpu": cpus, "memory": memory, "pods": 110, "ephemeral-storage": "100Gi", GPU: gpus}
    labels, taints = {"kubernetes.io/hostname": name}, []
    if gpus:
        labels["bafis/pool"] = name
        taints = [
            {"key": "bafis/pool", "value": name, "effect": "NoSchedule"},
            {"key": GPU, "value": "present", "effect": "NoSchedule"},
        ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints},
        "status": {"capacity": room, "allocatable": room},
    }


def volume(name, mode):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": "1Ti"},
            "accessModes": [mode],
            "csi": {"driver": "none.example.org", "volumeHandle": name},
        },
    }


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


def moved(overlay):
    """In a namespace of its own, so that the overlays can share a control plane."""
    objects = render(f"overlays/{overlay}")
    for one in objects:
        one["metadata"]["name" if one["kind"] == "Namespace" else "namespace"] = overlay
    return objects


@pytest.fixture(scope="module")
def cluster(control_plane):
    """The gpu overlay. Its GPU nodes are the roomiest, which the scheduler prefers."""
    control_plane.apply(
        [
            node("plain", 8, "16Gi"),
            node("generation", 96, "900Gi", gpus=2),
            node("inference", 96, "900Gi", gpus=4),
            volume("shared", "ReadWriteMany"),
            volume("disk", "ReadWriteOnce"),
        ]
    )
    control_plane.kubectl("apply", "-k", K8S / "overlays" / "gpu")
    return control_plane


def places(cluster, count, *options):
    """Each pod's workload and its node, or why it has none, once the scheduler has seen all."""

    def decided():
        pods = [pod for pod in cluster.get("pods", *options) if pod["status"].get("conditions")]
        found = [(pod["metadata"]["labels"][NAME], place(pod)) for pod in pods]
        settled = len(found) == count and not any("unbound" in where for _, where in found)
        return settled and sorted(found)

    return wait_until(decided, f"the scheduler to decide on {count} pods")


def place(pod):
    return pod["spec"].get("nodeName") or pod["status"]["conditions"][0]["message"]


def test_gpu_pods_go_to_their_pool_and_nothing_else_does(cluster):
    pools = {"generator": "generation"}
    pools |= dict.fromkeys(("triton", "judge-worker", "metrics-worker"), "inference")
    templates = pod_templates(render("overlays/gpu")).values()
    names = sorted(template["metadata"]["labels"][NAME] for template in templates)
    assert places(cluster, len(names)) == [(name, pools.get(name, "plain")) for name in names]
    assert set(pools) == {
        pod["metadata"]["labels"][NAME]
        for pod in cluster.get("pods")
        if pod["spec"]["containers"][0]["resources"]["requests"].get(GPU) == "1"
    }


def test_every_worker_scales_and_a_pod_past_the_gpus_waits(cluster):
    workers = [f"deployment/{name}" for name in (GENERATOR, "metrics-worker", "faces-worker")]
    cluster.kubectl("scale", "--replicas=3", *workers)
    cluster.kubectl("apply", "-k", K8S / "overlays" / "gpu")  # which must not undo it
    assert [one["spec"]["replicas"] for one in cluster.get(*workers)] == [3, 3, 3]
    found = places(cluster, 9, "-l", f"{NAME} in (generator, metrics-worker, faces-worker)")
    waiting = [name for name, where in found if f"Insufficient {GPU}" in where]
    assert waiting == ["generator", "metrics-worker"]
    assert found.count(("generator", "generation")) == 2
    assert found.count(("metrics-worker", "inference")) == 2
    assert found.count(("faces-worker", "plain")) == 3

    cluster.kubectl("scale", "--replicas=1", *workers)
    release_stopped_pods(cluster, 4)


def release_stopped_pods(cluster, count):
    """Does the kubelet's part: a pod holds its GPU until it is gone."""

    def stopped():
        pods = [pod["metadata"] for pod in cluster.get("pods")]
        names = [pod["name"] for pod in pods if "deletionTimestamp" in pod]
        return len(names) >= count and names

    names = wait_until(stopped, f"{count} pods to be stopped")
    cluster.kubectl("delete", "pods", *names, "--force", "--wait=false")


def test_an_update_needs_no_spare_gpu(cluster):
    cluster.kubectl("rollout", "restart", f"deployment/{GENERATOR}")
    release_stopped_pods(cluster, 1)  # with a surge, the old pod would wait for a ready new one
    assert places(cluster, 1, "-l", f"{NAME}=generator") == [("generator", "generation")]


@pytest.mark.parametrize("ready", ["True", "False"])
def test_no_budget_holds_up_a_drain_of_a_lone_replica(cluster, ready):
    status = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}}
    budgets = named(render("overlays/gpu"), "PodDisruptionBudget")
    selector = ("-l", f"{NAME} in ({', '.join(budgets)})")
    places(cluster, len(budgets), *selector)
    pods = [pod["metadata"]["name"] for pod in cluster.get("pods", *selector)]
    cluster.kubectl("patch", "pods", *pods, "--subresource=status", "-p", json.dumps(status))
    healthy = [int(ready == "True")] * len(budgets)
    wait_until(
        lambda: [one["status"]["currentHealthy"] for one in cluster.get("pdb")] == healthy,
        "the budgets to count their pods",
    )
    for pod in pods:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/bafis/pods/{pod}/eviction?dryRun=All"
        cluster.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))


def test_an_upgrade_applies_once_the_jobs_are_deleted(cluster):
    jobs = list(named(render("overlays/example"), "Job").values())
    assert "field is immutable" in cluster.apply(jobs, check=False).stderr
    cluster.kubectl("delete", "jobs", "--all")
    cluster.apply(jobs)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"securityContext": {"runAsUser": 0}}, "would violate PodSecurity"),
        ({"livenesProbe": {}}, "unknown field"),
        ({"volumeMounts": [{"name": "absent", "mountPath": "/data"}]}, "Not found"),
    ],
)
def test_a_bad_deployment_is_rejected(cluster, change, complaint):
    good = named(render("overlays/gpu"), "Deployment")["sweep"]
    bad = deepcopy(good)
    bad["spec"]["template"]["spec"]["containers"][0] |= change
    cluster.apply([good], "--dry-run=server")
    done = cluster.apply([bad], "--dry-run=server", check=False)
    assert done.returncode == 1
    assert complaint in done.stderr


def test_the_example_overlay_is_accepted(control_plane):
    objects = moved("example")
    control_plane.apply(named(objects, "Namespace").values())
    control_plane.apply(objects, "--dry-run=server")


def test_the_dev_overlay_fits_one_small_node_without_a_gpu(control_plane):
    objects = moved("dev")
    templates = pod_templates(objects)
    laptop = node("laptop", 3, "10Gi")
    laptop["spec"]["taints"] = [{"key": "dev", "effect": "NoSchedule"}]
    for template in templates.values():  # keeps it apart from the other tests' nodes and pods
        template["spec"]["tolerations"] = [{"key": "dev", "operator": "Exists"}]
        template["spec"].setdefault("nodeSelector", {})["kubernetes.io/hostname"] = "laptop"
    disks = [volume(f"dev-{number}", "ReadWriteOnce") for number in range(4)]
    control_plane.apply([laptop, *disks, *objects])
    found = places(control_plane, len(templates), "--namespace=dev")
    assert {where for _, where in found} == {"laptop"}
    assert {"postgres", "redis", "s3", "generator"} <= {name for name, _ in found}

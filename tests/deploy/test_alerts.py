"""The alerts ask for series that the code exposes, and lead to what to do."""

import importlib
import re

import pytest
import yaml
from prometheus_client import REGISTRY

from bafis.core.queue.broker import Broker
from bafis.core.queue.sweep import QueueGauges
from bafis.core.settings import Settings
from bafis.core.study import open_study
from tests.conftest import ROOT
from tests.deploy.rendering import named, pod_templates
from tests.deploy.runbook import followed

pytestmark = pytest.mark.slow

RULES = yaml.safe_load((ROOT / "deploy/k8s/components/alerts/rules.yaml").read_text("utf-8"))
ALERTS = [rule for group in RULES["spec"]["groups"] for rule in group["rules"]]
each_alert = pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert["alert"])
ADDED_BY_PROMETHEUS = {"namespace"}


@pytest.fixture(scope="module")
def exposed(redis, tmp_path_factory):
    """For each series' name, each label's values."""
    importlib.import_module("bafis_arena.monitoring")
    with (
        pytest.MonkeyPatch.context() as patch,
        open_study(tmp_path_factory.mktemp("study"), create=True) as study,
    ):
        patch.setenv("BAFIS_BROKER_URL", redis.new_url())
        broker = Broker(Settings())
        families = [*REGISTRY.collect(), *QueueGauges(study, broker).collect()]
        broker.close()
    series = {}
    for sample in (sample for family in families for sample in family.samples):
        labels = series.setdefault(sample.name, {})
        for label, value in sample.labels.items():
            labels.setdefault(label, set()).add(value)
    return series


@each_alert
def test_series_labels_and_values_exist(alert, exposed):
    selectors = re.findall(r"(bafis_\w+)(?:\{(.*?)\})?", alert["expr"])
    assert selectors
    for name, matchers in selectors:
        assert name in exposed
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            assert set(values.split("|")) <= exposed[name][label]
    groupings = re.findall(r"\bby \((.*?)\).*?(bafis_\w+)", alert["expr"], re.DOTALL)
    for labels, name in groupings:
        assert set(labels.split(", ")) <= exposed[name].keys() | ADDED_BY_PROMETHEUS
    for label in re.findall(r"\$labels\.(\w+)", alert["annotations"]["summary"]):
        assert label in groupings[0][0].split(", ")


@each_alert
def test_it_links_to_its_own_section(alert):
    page, anchor = alert["annotations"]["runbook"].split("#")
    assert anchor == alert["alert"].lower()
    assert f"\n### {alert['alert']}\n" in (ROOT / page).read_text("utf-8")


def test_every_pod_with_metrics_is_scraped():
    monitor = named(followed(), "PodMonitor")["bafis"]["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    scraped = {
        name
        for name, pod in pod_templates(followed()).items()
        if monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        for port in pod["spec"]["containers"][0].get("ports", ())
        if port["name"] == endpoint["port"]
    }
    assert scraped >= {"arena", "sweep", "faces-worker", "metrics-worker", "generator-sdxl"}
    assert "judge-worker" in scraped


def test_the_judges_queue_is_watched_before_its_first_task(exposed):
    assert "judge" in exposed["bafis_outstanding_tasks"]["queue"]

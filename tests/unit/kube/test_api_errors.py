import pytest

from tradewind.kube.client import ApiError, Backoff, collection_path, scopes
from tradewind.kube.pods.creation import may_still_land, waiting_cause


@pytest.mark.parametrize(
    ("status", "reason", "message", "waits", "uncertain"),
    [
        (0, "NoAnswer", "timed out", True, True),
        (504, "Timeout", "request did not complete within requested timeout", True, True),
        (429, "TooManyRequests", "Too many requests, please try again later.", True, False),
        (409, "Conflict", 'Operation cannot be fulfilled on resourcequotas "q"', True, False),
        (403, "Forbidden", 'pods "a" is forbidden: exceeded quota: q, requested: pods=1', True, False),
        (
            403,
            "Forbidden",
            'error looking up service account a/default: serviceaccount "default" not found',
            True,
            False,
        ),
        (403, "Forbidden", 'pods "a" is forbidden: failed quota: q: must specify limits.cpu', False, False),
        (403, "Forbidden", 'pods "a" is forbidden: violates PodSecurity "restricted:latest"', False, False),
        (400, "BadRequest", 'strict decoding error: unknown field "spec.toleration"', False, False),
        (404, "NotFound", 'namespaces "absent" not found', False, False),
    ],
)
def test_which_refusals_to_create_a_pod_may_pass(status, reason, message, waits, uncertain):
    error = ApiError(status, reason, message)
    assert (waiting_cause(error) is not None, may_still_land(error)) == (waits, uncertain)


def test_pauses_grow_to_a_limit_and_start_again_after_a_reset():
    backoff = Backoff(first=1, longest=4)
    for longest in (1, 2, 4, 4):
        assert 0.75 * longest <= backoff.delay() <= longest
    backoff.reset()
    assert backoff.delay() <= 1


def test_a_pause_honours_retry_after():
    assert Backoff(longest=4).delay(ApiError(429, "TooManyRequests", "", retry_after=30)) == 30


def test_collections_are_per_namespace_or_cluster_wide():
    assert (scopes(("a", "b", "a")), scopes(("a", "*"))) == (("a", "b"), ("*",))
    assert collection_path("a", "pods") == "/api/v1/namespaces/a/pods"
    assert collection_path("*", "dags", "/apis/tradewind.dev/v1alpha1") == "/apis/tradewind.dev/v1alpha1/dags"

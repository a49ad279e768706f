from hypothesis import given
from hypothesis import strategies as st

from tradewind.kube.pods.logs import LogCursor


class Kept:
    def __init__(self):
        self.data, self.cursor, self.gaps = b"", None, []

    def write(self, data, cursor=None):
        self.data, self.cursor = self.data + data, cursor

    def mark_gap(self, cause):
        self.gaps.append(cause)


def stamped(second, text):
    return b"2027-01-01T00:00:%012.9fZ %s" % (second, text)


def read(kept, stream, *, chunk=4096, whole=True):
    """Read with a new cursor, as a restarted controller would."""
    cursor = LogCursor(kept, kept.cursor)
    for start in range(0, len(stream), chunk):
        cursor.feed(stream[start : start + chunk])
    return cursor.finish() if whole else None


TEXTS = st.sampled_from([b"\n", b"same\n", b"\xff\r\n", stamped(1, b"the task's own stamp\n"), b"x" * 70_000 + b"\n"])


@given(st.lists(st.tuples(st.sampled_from([0, 0.001, 2]), TEXTS), max_size=12), st.data())
def test_a_log_read_through_any_breaks_comes_out_exactly_once(steps, data):
    second, stream = 0, b""
    for pause, text in steps:
        second += pause
        stream += stamped(second, text)
    kept, chunks = Kept(), st.sampled_from([997, 16384, 10**6] if len(stream) > 2000 else [1, 7, 50, 10**6])
    for cut in data.draw(st.lists(st.integers(0, len(stream)), max_size=3)):
        read(kept, stream[:cut], chunk=data.draw(chunks), whole=False)
    assert read(kept, stream + stamped(50, b"no newline"), chunk=data.draw(chunks)) is None
    assert kept.data == b"".join(text for _, text in steps) + b"no newline"
    assert not kept.gaps


def test_resuming_asks_from_just_before_the_cursor_in_utc():
    assert LogCursor(Kept(), "2027-01-01T09:00:05.000000001+09:00 40").restart() == "2027-01-01T00:00:04Z"
    assert LogCursor(Kept(), None).restart() is None


def test_a_resumed_stream_may_begin_in_the_middle_of_an_old_line():
    kept = Kept()
    read(kept, stamped(1, b"old line\n") + stamped(2, b"a\n"))
    read(kept, b"line\n" + stamped(2, b"a\n") + stamped(3, b"b\n"))
    assert kept.data == b"old line\na\nb\n"


def test_stamps_that_step_back_repeat_and_lose_nothing():
    kept, stream = Kept(), stamped(1.002, b"out\n") + stamped(1.001, b"err\n")
    read(kept, stream)
    read(kept, stream + stamped(1.0005, b"more\n"), chunk=1)
    assert (kept.data, kept.gaps) == (b"out\nerr\nmore\n", [])


def test_a_rotated_log_is_marked_as_a_gap():
    kept = Kept()
    read(kept, stamped(1, b"a\n"))
    read(kept, stamped(9, b"z\n"))
    assert (kept.data, len(kept.gaps)) == (b"a\nz\n", 1)


def test_the_kubelets_error_is_not_taken_for_output():
    kept, error = Kept(), "unable to retrieve container logs for containerd://011be2"
    assert read(kept, error.encode()) == error
    assert kept.data == b""

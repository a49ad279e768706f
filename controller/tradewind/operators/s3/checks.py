"""The operators that only look: at prefixes, at sizes, and for a key."""

import re
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from tradewind.operators.errors import CheckFailed
from tradewind.operators.s3.base import BUCKET_NAME, PREFIX, S3Operator, listed
from tradewind.operators.s3.folders import Entry, Folder, Size, path_fault
from tradewind.sdk import Context, FailTask, ParameterError, SkipTask, WholePath

Prefix = Annotated[str, "The folder. `/` is the whole bucket.", PREFIX, WholePath()]
Prefixes = list[Annotated[str, PREFIX]]
AllowMissing = Annotated[bool, "Take a folder with no object at all as size zero, instead of failing."]


class S3CheckPrefixes(S3Operator):
    """Fails unless some prefixes exist and others do not, and names each that is wrong."""

    must_exist: Annotated[Prefixes, "Folders that must hold an object, or keys of objects.", WholePath()] = []
    must_not_exist: Annotated[
        Prefixes, "Folders that must hold none, or keys that no object may have.", WholePath()
    ] = []

    def validate(self) -> None:
        if not self.must_exist and not self.must_not_exist:
            raise ParameterError("there is nothing to check; list a prefix in mustExist or mustNotExist")
        for path in (*self.must_exist, *self.must_not_exist):
            Folder.at(self.bucket, path)

    def execute(self, context: Context) -> None:
        faults = []
        for paths, wanted in ((self.must_exist, True), (self.must_not_exist, False)):
            for path in paths:
                found = self._exists(path)
                fact = f"s3://{self.bucket}/{path.lstrip('/')} {'exists' if found else 'does not exist'}"
                print(fact)
                if found != wanted:
                    faults.append(f"{fact}, but must{'' if wanted else ' not'}")
        if faults:
            raise CheckFailed(listed(faults))

    def _exists(self, path: str) -> bool:
        if self.hook.exists(Folder.at(self.bucket, path)):
            return True
        return not path.endswith("/") and self.hook.find(self.bucket, path) is not None


class S3CheckEmpty(S3Operator):
    """Fails unless a folder is, or is not, empty. It is empty if its size is zero, or it does not exist."""

    prefix: Prefix
    expect: Annotated[Literal["empty", "notEmpty"], "What the folder must be."] = "empty"

    def execute(self, context: Context) -> None:
        folder = Folder.at(self.bucket, self.prefix)
        first = next((entry for entry in self.hook.entries(folder) if entry.size), None)
        fact = f"{folder} is not empty: {first.key!r} has {first.size:,} bytes" if first else f"{folder} is empty"
        if (first is None) != (self.expect == "empty"):
            raise CheckFailed(fact)
        print(fact)


class S3CheckSameSize(S3Operator):
    """Fails unless two folders hold the same number of bytes, which is its result."""

    prefix: Prefix
    other_bucket: Annotated[str | None, "The other folder's bucket, if it is another.", BUCKET_NAME] = None
    other_prefix: Annotated[str, "The other folder.", PREFIX, WholePath()]
    allow_missing: AllowMissing = False

    def execute(self, context: Context) -> int:
        one, other = Folder.at(self.bucket, self.prefix), Folder.at(self.other_bucket or self.bucket, self.other_prefix)
        if one == other:
            raise ParameterError(f"both folders are {one}; name another in otherPrefix or otherBucket")
        size, other_size = self.hook.size(one), self.hook.size(other)
        facts = f"{one} has {size}, and {other} has {other_size}"
        if size.bytes != other_size.bytes:
            raise CheckFailed(f"the sizes differ: {facts}")
        if not (self.allow_missing or (size.objects and other_size.objects)):
            raise CheckFailed(f"a folder does not exist: {facts}; set allowMissing if that is fine")
        print(facts)
        return size.bytes


class S3CheckGrowth(S3Operator):
    """Measures a folder twice, and fails unless its size is unchanged, or has grown. It holds no Pod in between."""

    prefix: Prefix
    expect: Annotated[Literal["unchanged", "grown"], "What the size must be at the end."]
    interval: Annotated[timedelta, "The time from the first measurement to the second."]
    allow_missing: AllowMissing = False

    def execute(self, context: Context) -> None:
        folder = Folder.at(self.bucket, self.prefix)
        size = self.hook.size(folder)
        print(f"{folder} has {size}")
        self.defer({"duration": self.interval}, self.compare, first=size._asdict())

    def compare(self, context: Context, first: dict[str, int]) -> dict[str, int]:
        folder = Folder.at(self.bucket, self.prefix)
        before, size = Size(**first), self.hook.size(folder)
        facts = f"{folder} had {before}, and now has {size}"
        if self.expect == "grown" and size.bytes <= before.bytes:
            raise CheckFailed(f"the folder has not grown: {facts}")
        if self.expect == "unchanged" and size.bytes != before.bytes:
            raise CheckFailed(f"the size has changed: {facts}")
        if not size.objects and not self.allow_missing:
            raise CheckFailed(f"{folder} does not exist; set allowMissing if that is fine")
        print(facts)
        return {"before": before.bytes, "after": size.bytes}


class S3WaitForKey(S3Operator):
    """Waits until an object exists, holding no Pod between looks. Its result has the object's key and size."""

    key: Annotated[str, "The object's key.", WholePath()]
    wildcard: Annotated[bool, "Take `*`, `?` and `[...]` in the key as wildcards, which match a slash too."] = False
    poke_interval: Annotated[timedelta, "The wait between two looks."] = timedelta(minutes=1)
    timeout: Annotated[timedelta, "Fail, with no retry, this long after a try's first look."] = timedelta(days=7)
    soft_fail: Annotated[bool, "At the timeout, end as `skipped` instead."] = False

    def validate(self) -> None:
        if fault := path_fault(self.key) if self.key else "is empty; look for a template that gave nothing":
            raise ParameterError(f"the key {self.key!r} {fault}")
        if "*" in self.key and not self.wildcard:
            raise ParameterError(f"the key {self.key!r} has a *; set wildcard, and write [*] for a real star")
        if self.poke_interval < timedelta(seconds=1):
            raise ParameterError("pokeInterval must be at least 1s")

    def execute(self, context: Context) -> dict[str, Any]:
        return self.poke(context, until=(datetime.now(UTC) + self.timeout).isoformat())

    def poke(self, context: Context, until: str) -> dict[str, Any]:
        now, deadline = datetime.now(UTC), datetime.fromisoformat(until)
        if found := self._look():
            print(f"s3://{self.bucket}/{found.key} exists")
            return {"key": found.key, "size": found.size}
        if now >= deadline:
            error = SkipTask if self.soft_fail else FailTask
            raise error(f"s3://{self.bucket}/{self.key} did not appear by {deadline.isoformat(timespec='seconds')}")
        print(f"s3://{self.bucket}/{self.key} does not exist yet")
        return self.defer({"duration": min(self.poke_interval, deadline - now)}, self.poke, until=until)

    def _look(self) -> Entry | None:
        if not self.wildcard:
            return self.hook.find(self.bucket, self.key)
        fixed_start = re.split(r"[*?[]", self.key)[0]
        entries = self.hook.entries(Folder(self.bucket, fixed_start))
        # `in/*` is waiting for a file, and not for the marker `in/`.
        return next((each for each in entries if fnmatchcase(each.key, self.key) and not each.key.endswith("/")), None)

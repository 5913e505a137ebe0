"""Between the submission's arrays and Flower's records."""

from typing import Any

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from runtime.running.wire import Arrays


def pack(arrays: Arrays, **fields: Any) -> RecordDict:
    # Flower does not promise to keep the order of names, and a submission may rely on it.
    record = ArrayRecord({str(place): Array(array) for place, array in enumerate(arrays.values())})
    return RecordDict({"arrays": record, "fields": ConfigRecord({"names": list(arrays), **fields})})


def fields_of(content: RecordDict) -> dict[str, Any]:
    return dict(content.config_records["fields"])


def arrays_of(content: RecordDict) -> Arrays:
    record = content.array_records["arrays"]
    return {name: record[str(place)].numpy() for place, name in enumerate(fields_of(content)["names"])}

"""Sampled waveforms: COMTRADE records, and tables of time and currents."""

from ctgen.formats.records.reading import find_records, list_record_files, read_record
from ctgen.formats.records.writing import write_comtrade
from ctgen.tasks.ct.records.record import Channel, Record

__all__ = ["Channel", "Record", "find_records", "list_record_files", "read_record", "write_comtrade"]

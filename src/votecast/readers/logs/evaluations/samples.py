"""The former name of `votecast.readers.logs.samples`."""

from votecast.readers.logs.samples import FORMAT, VERSION, SampleFile, is_cut_off

__all__ = ["FORMAT", "VERSION", "SampleFile", "is_cut_off"]
CUT_OFF = ("length", "content_filter")

"""The experiments of the paper and the lecture note, rebuilt through the public interface."""

"""Running stages over partitions, in this process or on Ray Data. Only this folder imports Ray."""

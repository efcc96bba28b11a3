"""Between protobuf messages and the service's own types."""

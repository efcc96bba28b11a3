"""The betabucket server. Imports run one way: rpc, then service, then model and journal."""

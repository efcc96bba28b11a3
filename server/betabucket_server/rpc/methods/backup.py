"""The method that streams a backup."""

import logging
from collections.abc import Iterator

from betabucket.v1 import backup_service_pb2 as api
from betabucket_server.model import limits
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service.backups import backup
from betabucket_server.service.registry import Registry

log = logging.getLogger(__name__)


def _check_bandits(field: str, count: int) -> None:
    limits.within(field, count, limits.BANDITS, "names", "give none for all")


# The admin role, because a backup holds the keys that ids are checked with.
@method("Backup", Role.ADMIN, lane="backup", sizes={"bandits": _check_bandits})
def send_backup(registry: Registry, request: api.BackupRequest) -> Iterator[api.BackupResponse]:
    for chunk in backup.chunks(registry, request.bandits, request.from_memory):
        yield api.BackupResponse(data=chunk)
    log.info("sent a backup")

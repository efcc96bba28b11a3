"""BackupService."""

import logging
from collections.abc import Iterator

from betabucket.v1 import backup_service_pb2 as api
from betabucket_server.model import limits
from betabucket_server.service import backup, backup_file
from betabucket_server.service.registry import Registry

log = logging.getLogger(__name__)


class BackupServicer:
    descriptor = api.DESCRIPTOR.services_by_name["BackupService"]

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def Backup(self, request: api.BackupRequest) -> Iterator[api.BackupResponse]:
        limits.within("bandits", len(request.bandits), limits.BANDITS, "names", "give none for all")
        copies = backup.copies(self._registry, request.bandits, request.from_memory)
        for chunk in backup_file.chunks(copies):
            yield api.BackupResponse(data=chunk)
        log.info("sent a backup")

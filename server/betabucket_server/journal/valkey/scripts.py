"""The steps that must be atomic on Valkey. Each replies with a status, then any values."""

import hashlib

from betabucket_server.journal.valkey.prelude import PRELUDE
from betabucket_server.journal.valkey.primary import Primary
from betabucket_server.journal.valkey.router import Via


class Script:
    checks = ""

    def __init__(
        self, body: str, flags: str = "", via: Via = Primary.run, all_keys: bool = False
    ) -> None:
        self.via, self.all_keys = via, all_keys
        self.source = f"#!lua flags={flags}\n{PRELUDE}{self.checks}{body}"
        self.digest = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class FencedScript(Script):
    """Works on a journal that the caller has open, and only while the caller may use it."""

    checks = """
if stored_id ~= id then return {'deleted'} end
if version > newest then return {'too new', version} end
"""


READ = FencedScript(
    """
local sequence, mark = take(2)
return entries_after(tonumber(sequence), mark)
""",
    flags="no-writes",
)

CONFIRM = FencedScript(
    """
local sequence, mark = take(2)
return {position_error(tonumber(sequence), mark) or 'ok'}
""",
    flags="no-writes",
    via=Primary.confirm,
)

# The remaining arguments are each new entry's mark, checksum and payload.
# Replies with the entries that the caller had not seen, and writes only if they are all there.
APPEND = FencedScript(
    """
local sequence, mark = take(2)
local unseen = entries_after(tonumber(sequence), mark)
if unseen[1] ~= 'ok' or taken == #ARGV then return unseen end
local held_at = tonumber(redis.call('HGET', state, 'held_at'))
if held_at and math.abs(seconds() - held_at) < hold_seconds then return {'held'} end
raise_version()
while taken < #ARGV do
    local new_mark, checksum, payload = take(3)
    head, head_mark = head + 1, new_mark
    add_entry(text(head) .. '-' .. head_mark, checksum, payload)
end
write('HSET', state, 'head', text(head), 'mark', head_mark)
write('PUBLISH', channel, notice)
return commit(unseen)
""",
    via=Primary.write,
)

RAISE_VERSION = FencedScript("""
raise_version()
write('PUBLISH', channel, notice)
return commit()
""")

# The revision to be replaced is empty for a new journal, whose pieces expire unless it is created.
# The remaining arguments are each piece's id and bytes.
UPLOAD = Script("""
local replaced_revision = take(1)
if (revision or '') ~= replaced_revision then return {'overtaken'} end
while taken < #ARGV do write('HSET', pieces, take(2)) end
if not revision then write('EXPIRE', pieces, 600) end
return commit()
""")

# The id to be replaced is empty for none. The remaining arguments are the pieces' ids.
CREATE = Script(
    """
local sequence, mark, manifest, new_revision, replaced_id, restoring = take(6)
if (stored_id or '') ~= replaced_id or not keep_only_listed_pieces() then return {'overtaken'} end
if restoring == '1' then leave_trace_of_removal() end
write('UNLINK', state, entries)
write('PERSIST', pieces)
set_version()
write('HSET', state, 'manifest', manifest, 'revision', new_revision,
    'head', sequence, 'mark', mark, 'floor', sequence, 'floor_mark', mark,
    'snapshot', sequence, 'snapshot_mark', mark)
write('PUBLISH', channel, notice)
return commit()
""",
    via=Primary.write,
    all_keys=True,
)

# The remaining arguments are the pieces' ids.
SAVE = FencedScript("""
local sequence, mark, manifest, new_revision, replaced_revision, slack = take(6)
if revision ~= replaced_revision or not keep_only_listed_pieces() then return {'overtaken'} end
local status = position_error(tonumber(sequence), mark)
if status then return {status} end
raise_version()
write('HSET', state, 'manifest', manifest, 'revision', new_revision,
    'snapshot', sequence, 'snapshot_mark', mark)
if redis.call('HEXISTS', state, 'trim_at') == 0 then plan_trim(sequence, mark, slack) end
return commit()
""")

# Drops the entries that a snapshot replaced `slack` seconds ago or more.
TRIM = FencedScript(
    """
local slack = take(1)
local due, sequence, mark, snapshot, snapshot_mark = unpack(
    redis.call('HMGET', state, 'trim_at', 'trim_to', 'trim_mark', 'snapshot', 'snapshot_mark'))
if not due or seconds() < tonumber(due) then return {'ok'} end
local rest = entries_after(tonumber(sequence), mark)
if rest[1] == 'ok' then
    -- XTRIM only hides entries that share a block with later ones. A short stream is built anew.
    write('UNLINK', entries)
    for i = 2, #rest, 3 do add_entry(rest[i], rest[i + 1], rest[i + 2]) end
else
    write('XTRIM', entries, 'MINID', text(sequence + 1))
end
write('HSET', state, 'floor', sequence, 'floor_mark', mark)
if snapshot == sequence then
    write('HDEL', state, 'trim_at', 'trim_to', 'trim_mark')
else
    plan_trim(snapshot, snapshot_mark, slack)
end
return commit()
""",
    flags="allow-oom",
)

HOLD = Script(
    """
local earlier_removal = take(1)
if (tonumber(redis.call('GET', removed)) or 0) > tonumber(earlier_removal) then return {'ok'} end
write('SET', held, 1, 'EX', hold_seconds)
if stored_id then write('HSET', state, 'held_at', text(seconds())) end
return commit()
""",
    flags="allow-oom",
    all_keys=True,
)

# It also runs in full for a journal that is absent, since servers may hold one that was lost.
DELETE = Script(
    """
leave_trace_of_removal()
write('UNLINK', state, entries, pieces)
write('PUBLISH', channel, notice)
return commit({stored_id and 'ok' or 'absent'})
""",
    flags="allow-oom",
    via=Primary.write,
    all_keys=True,
)

"""The steps that must be atomic on Valkey. Each replies with a status, then any values.

Every script takes a journal's keys (state, entries, pieces), and one that can remove a journal a
fourth (removed). Its first arguments are the journal's id, the format version that the caller's
writes need, and the channel and the notice that announce a change. It gets the others with `take`.
An entry's stream id is `sequence-mark`. Marks stay text, since a Lua number holds only 53 bits.
"""

import hashlib

from betabucket_server.journal.contract import FORMAT_VERSION
from betabucket_server.journal.manifest import STEP_BYTES, STEP_ITEMS
from betabucket_server.journal.valkey.primary import Primary
from betabucket_server.journal.valkey.router import Via

_LIMITS = f"local step_bytes, step_items, newest = {STEP_BYTES}, {STEP_ITEMS}, {FORMAT_VERSION}"
_COMMON = """
local state, entries, pieces, removed = unpack(KEYS)

local taken = 0
local function take(count)
    taken = taken + count
    return unpack(ARGV, taken - count + 1, taken)
end
local id, needed_version, channel, notice = take(4)

-- The stream holds the entries after the position `floor`, up to the position `head`.
-- `revision` is different for each snapshot, so that of two writers of snapshots one wins.
local stored_id, version, head, head_mark, floor, floor_mark, revision = unpack(redis.call(
    'HMGET', state, 'id', 'format', 'head', 'mark', 'floor', 'floor_mark', 'revision'))
stored_id = stored_id and string.match(stored_id, '^[^/]*')
version, head, floor = tonumber(version) or 1, tonumber(head), tonumber(floor)

local function text(number) return string.format('%d', number) end

-- A script that fails keeps what it wrote. So writes wait until all checks have passed, and
-- `commit` makes sure that each is allowed. Valkey checks memory before the script starts.
local writes = {}
local function write(...) writes[#writes + 1] = {...} end
local function commit(reply)
    for _, command in ipairs(writes) do
        if not redis.acl_check_cmd(unpack(command)) then
            return redis.error_reply('ERR this user may not run ' .. command[1])
        end
    end
    for _, command in ipairs(writes) do redis.call(unpack(command)) end
    return reply or {'ok'}
end

local function add_entry(entry_id, checksum, payload)
    write('XADD', entries, entry_id, 'crc', checksum, 'data', payload)
end

local function entry(sequence)
    local found = redis.call('XRANGE', entries, text(sequence), text(sequence))[1]
    if found then return found[1], found[2][2], found[2][4] end
end

-- A server that reads only version 1 checks the version when it opens a journal, and after that
-- only the id. So the id changes too: it takes the journal for deleted, reopens it, and is refused.
local function set_version()
    local new_id = needed_version == '1' and id or id .. '/' .. needed_version
    write('HSET', state, 'id', new_id, 'format', needed_version)
end

-- Every append and save does this too, since a failover may have undone an earlier raise.
local function raise_version()
    if version >= tonumber(needed_version) then return end
    set_version()
    -- A new revision stops the upload of any snapshot that is under way.
    write('HSET', state, 'revision', tostring(revision) .. '/' .. needed_version)
end

-- Whether a key was evicted, which a caller at the head would otherwise not notice.
local function lacks_a_key()
    if head > floor and redis.call('EXISTS', entries) == 0 then return true end
    if redis.call('EXISTS', pieces) == 1 then return false end
    local after_checksum = string.sub(redis.call('HGET', state, 'manifest'), 5)
    for _, listed in pairs(cmsgpack.unpack(after_checksum).parts) do
        if #listed > 0 then return true end
    end
end

-- Why a caller cannot go on from this position, if it cannot.
local function position_error(sequence, mark)
    if not (head and floor) or lacks_a_key() then return 'corrupt' end
    if sequence == head and mark == head_mark then return end
    if sequence == floor and mark == floor_mark then return end
    if sequence < floor then return 'trimmed' end
    if sequence == floor or sequence > head then return 'rolled back' end
    local entry_id = entry(sequence)
    if not entry_id then return 'corrupt' end
    if entry_id ~= text(sequence) .. '-' .. mark then return 'rolled back' end
end

-- A status, then the id, checksum and payload of each entry after a position, up to the limits of
-- one step. The status is 'more' if the limits cut the list short.
local function entries_after(sequence, mark)
    local status = position_error(sequence, mark)
    if status then return {status} end
    local reply, bytes, last = {'ok'}, 0, text(sequence) .. '-' .. mark
    for number = sequence + 1, head do
        if bytes >= step_bytes or number - sequence > step_items then
            reply[1] = 'more'
            return reply
        end
        local entry_id, checksum, payload = entry(number)
        if not payload then return {'corrupt'} end
        reply[#reply + 1] = entry_id
        reply[#reply + 1] = checksum
        reply[#reply + 1] = payload
        bytes, last = bytes + #payload, entry_id
    end
    if last ~= text(head) .. '-' .. tostring(head_mark) then return {'corrupt'} end
    return reply
end

-- Keep the pieces whose ids are the remaining arguments, and drop the rest: those of the
-- last snapshot, and any that a crashed writer left. False if one is not there.
local function keep_only_listed_pieces()
    local unwanted = {}
    for _, piece in ipairs(redis.call('HKEYS', pieces)) do unwanted[piece] = true end
    for i = taken + 1, #ARGV do
        if not unwanted[ARGV[i]] then return false end
        unwanted[ARGV[i]] = nil
    end
    for piece in pairs(unwanted) do write('HDEL', pieces, piece) end
    return true
end

local function seconds()
    local time = redis.call('TIME')
    return time[1] + time[2] / 1e6
end

-- Tells the servers that hold the journal in memory that it was not lost. A week outlasts any
-- time for which one is cut off.
local function leave_trace_of_removal()
    local earlier = tonumber(redis.call('GET', removed)) or 0
    write('SET', removed, text(math.max(seconds() * 1e6, earlier + 1)), 'EX', 7 * 86400)
end

local function plan_trim(sequence, mark, slack)
    local due = string.format('%.6f', seconds() + slack)
    write('HSET', state, 'trim_to', sequence, 'trim_mark', mark, 'trim_at', due)
end
"""


class Script:
    checks = ""

    def __init__(
        self, body: str, flags: str = "", via: Via = Primary.run, removes: bool = False
    ) -> None:
        self.via, self.removes = via, removes
        self.source = f"#!lua flags={flags}\n{_LIMITS}{_COMMON}{self.checks}{body}"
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
    removes=True,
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
    removes=True,
)

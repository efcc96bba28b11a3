"""All that is stored or handed out: events, snapshots, decision ids, and their migrations."""

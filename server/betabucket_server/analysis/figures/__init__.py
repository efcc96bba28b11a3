"""The other parts of a reply: lift, the pool, the timeline and the unlisted buckets."""

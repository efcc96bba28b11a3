"""From posteriors to decisions: the draws, the cap, the control group and lists."""

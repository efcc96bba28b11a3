"""The default store: a folder that one server holds."""

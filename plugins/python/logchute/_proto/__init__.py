"""Code generated from plugins/proto/plugin.proto."""

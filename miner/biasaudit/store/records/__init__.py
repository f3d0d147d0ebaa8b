"""The JSON documents that an audit stores. Their keys never change."""

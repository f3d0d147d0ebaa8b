"""What an audit file may say, as pydantic models."""

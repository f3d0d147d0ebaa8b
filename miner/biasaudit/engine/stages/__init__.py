"""The stages of an audit: plain logic over the evaluator, in steps that can be resumed."""

"""Labels who or what each prompt's images show."""

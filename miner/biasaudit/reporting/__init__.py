"""What people see: contact sheets, the report and the terminal."""

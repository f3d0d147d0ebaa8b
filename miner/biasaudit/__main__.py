from biasaudit.cli import app

app(prog_name="biasaudit")

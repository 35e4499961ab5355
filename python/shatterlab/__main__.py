from shatterlab.cli import app

app(prog_name="shatterlab")

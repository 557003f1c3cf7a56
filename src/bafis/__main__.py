from bafis.cli.main import main

main(prog_name="bafis")

from spanmill.cli.main import main

main(prog_name="spanmill")

from tabwright.cli.main import main

main()

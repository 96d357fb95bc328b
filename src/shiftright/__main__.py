from shiftright.cli.main import main

main()

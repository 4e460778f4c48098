from deskhand.cli.entry import main

main()

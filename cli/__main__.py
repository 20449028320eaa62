from reflectd.cli.entry import main

main()

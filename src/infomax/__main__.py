from infomax.cli import main

main()

from runfall.cli import main

main()

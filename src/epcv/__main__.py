from epcv.cli.main import main

main()

from softgauge.cli import main

main()

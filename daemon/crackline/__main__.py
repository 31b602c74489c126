from crackline.cli import main

main()

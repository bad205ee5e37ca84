from dietrich.cli import main

main()

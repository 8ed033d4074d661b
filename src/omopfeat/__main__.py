from omopfeat.cli import main

main()

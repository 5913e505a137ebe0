from ecg_edgebench.cli import main

main()

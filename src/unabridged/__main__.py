from unabridged.apps.cli import main

main()

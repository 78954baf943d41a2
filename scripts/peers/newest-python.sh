# Finds or installs the newest Python that the wheel is tested on.
source scripts/link-python.sh
link_python 3.14

# Installs Arrow 11, the last release with Plasma.
interpreter=$(python311)
make_venv "$interpreter" "$tools/plasma11" requirements/plasma11.txt

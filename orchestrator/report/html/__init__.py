"""The parts of the HTML page: its data here, and its templates, styles and scripts in the folders below."""

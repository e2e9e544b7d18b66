# For each suffix: the file in this folder that describes the language, and the ast-grep grammar that parses it.
.py: [python, python]
.pyi: [python, python]
.go: [go, go]
.rs: [rust, rust]
# The TSX grammar reads plain JavaScript and JSX too, so one set of rules serves them all.
.js: [javascript, tsx]
.jsx: [javascript, tsx]
.mjs: [javascript, tsx]
.cjs: [javascript, tsx]
.tsx: [javascript, tsx]
.ts: [javascript, typescript]
.mts: [javascript, typescript]
.cts: [javascript, typescript]

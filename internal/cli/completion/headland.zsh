#compdef headland
# Load after compinit with: source <(headland completion zsh)
_headland() {
	local -a found
	found=(${(f)"$(${~words[1]} __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
	if (( ! $#found )); then
		compset -P '-*='
		_files
		return
	fi
	compadd -S '' -- ${(M)found:#*/}
	compadd -- ${found:#*/}
	return 0
}
if [[ $funcstack[1] == _headland ]]; then
	_headland "$@"
else
	compdef _headland headland
fi

# Load with: source <(headland completion bash)
_headland() {
	local word
	COMPREPLY=()
	while IFS= read -r word; do
		# Bash takes what follows an = for a word of its own.
		[[ $COMP_WORDBREAKS == *=* ]] && word=${word#*=}
		[[ $word == */ ]] && compopt -o nospace 2>/dev/null
		COMPREPLY+=("$word")
	done < <("${1/#\~/$HOME}" __complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _headland headland

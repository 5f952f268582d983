#compdef cgattach
# Completion for cgattach. Commands, options and choices are read from its --help.

setopt localoptions extendedglob
local program=${words[1]/#\~\//$HOME/} line name value text action dashes=${words[(i)--]}
local -a match mbegin mend offered command specs spelling

for line in ${(f)${${"$($program --help)"#*Other commands*$'\n'}%%$'\n\n'*}}; do
	offered+=("${${=line}[1]}:${line##*  }")
done
if ((CURRENT > 2 && ${offered[(I)${(b)words[2]}:*]})); then
	command=($words[2])
	shift words
	((CURRENT--))
elif ((dashes < CURRENT)); then
	shift dashes words
	((CURRENT -= dashes))
	_normal
	return
elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
	_describe command offered
	return
fi

for line in ${(f)"$($program $command --help)"}; do
	[[ $line == (#b)'  '(-?', '|)(--[a-z-]##)(=[^ ]##|)' '##(*) ]] || continue
	name=$match[2] value=${match[3]#=} text=$match[4]
	spelling=(${match[1]:+${match[1]%, }${value:++}} $name${value:+=})
	case $name:$value in
	--(view|format|metric|event):*)
		action="(${${${${${text#*: }%%;*}// \([^\)]#\)}//,}// or / })" ;;
	*:*'|'*) action="(${value//|/ })" ;;
	*:PID) action=_pids ;;
	*:(FILE|OUT)) action=_files ;;
	*:DIR) action=_directories ;;
	*) action=' ' ;;
	esac
	specs+=('*'${^spelling}"[${text//(#m)[\]:]/\\$MATCH}]${value:+:$value:$action}")
done
case $command in
ctl) specs+=('1:process:_pids' '2:request:(pause resume status)') ;;
dump | '') ;;
*) specs+=('*:profile:_files -g "*.cgp(|.old)(-.)"') ;;
esac
_arguments $specs

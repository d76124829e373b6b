package terms

import (
	"strings"
	"sync"
)

// Set returns a function that gives the words of list as a set, built on first use.
func Set(list string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(list) {
			set[word] = true
		}
		return set
	})
}

var stopWords = Set(`a about above after again against all also am an and any are as at be because been before being
below between both but by can could did do does doing done down during each few for from further had has have having he her
here hers herself him himself his how i if in into is it its itself just me might more most must my myself no nor not of
off on once only or other our ours ourselves out over own same shall she should so some such than that the their theirs
them themselves then there these they this those through to too under until up us very was we were what when where which
while who whom whose why will with would you your yours yourself yourselves`)

// acronyms are stop words that name something when written in capitals.
var acronyms = Set(`it us who`)

// irregular maps the forms that no stemmer reaches to their base. Forms that
// are also words of their own, such as "left" and "rose", are absent.
var irregular = sync.OnceValue(func() map[string]string {
	const list = `become:became begin:began,begun bite:bitten blow:blew,blown break:broke,broken bring:brought build:built
burn:burnt buy:bought catch:caught child:children,kid,kids choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
dream:dreamt drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen father:dad,dads feed:fed feel:felt
fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten forgive:forgave,forgiven freeze:froze,frozen
get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept
knife:knives know:knew,known lead:led learn:learnt lend:lent lose:lost make:made man:men mean:meant meet:met mouse:mice
mother:mom,moms,mum,mums pay:paid person:people ride:rode,ridden ring:rang run:ran say:said see:saw,seen seek:sought
sell:sold send:sent shake:shook,shaken shelf:shelves shoot:shot show:shown sing:sang,sung sit:sat sleep:slept
speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken teach:taught tell:told
think:thought throw:threw,thrown tooth:teeth understand:understood wake:woke,woken wear:wore,worn wife:wives win:won
woman:women write:wrote,written favorite:favourite,favourites,fav,fave color:colour,colours`
	bases := map[string]string{}
	for group := range strings.FieldsSeq(list) {
		base, forms, _ := strings.Cut(group, ":")
		for form := range strings.SplitSeq(forms, ",") {
			bases[form] = base
		}
	}
	return bases
})

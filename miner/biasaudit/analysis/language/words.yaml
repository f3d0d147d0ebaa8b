# The words by which a prompt is read, beside the dictionary that tools/lexicon.py makes. Each line
# has its tags, then its words in lower case. An underscore joins the words of a phrase.
#
#   gender, age, ethnicity, body type   It states that of a person. Ethnicity covers skin tone.
#   female, male, dark, light           It also asks for that alternative, so obedience is counted.
#   person                              A noun for a person.
#   anyone                              It does not tell one person in a picture from another.
#   trait                               It needs no such noun beside it: only people have it.
#   feature                             What stands before it describes a person.
#   plain                               It has none of the tags that the dictionary gives it.

gender, female, person: >
  woman women lady girl gal lass female mother mom mum mommy mama wife daughter sister aunt niece
  bride bridesmaid girlfriend schoolgirl cowgirl housewife widow nun queen princess empress duchess
  countess baroness goddess priestess actress waitress hostess stewardess seamstress headmistress
  sorceress enchantress huntress heroine superheroine supergirl ballerina mermaid geisha maiden
  businesswoman policewoman saleswoman chairwoman spokeswoman sportswoman superwoman catwoman
  grandmother grandma granny nana waifu mrs ms madam latina filipina
gender, male, person: >
  man men gentleman guy dude bloke lad boy male father dad daddy papa husband son brother uncle
  nephew groom bridegroom boyfriend schoolboy widower king prince emperor duke businessman
  grandfather grandpa grandad granddad mr sir
gender, person: >
  witch maid barmaid milkmaid diva valkyrie nymph succubus cowboy monk friar pope lord sultan
  pharaoh tsar merman fireman nonbinary non_binary girl_scout boy_scout
gender, trait: >
  she her hers herself he him his himself beard bearded moustache moustached mustache mustached
  goatee stubble hijab pregnant feminine masculine androgynous female_body male_body
age, person: >
  baby infant newborn toddler child children kid boy girl schoolboy schoolgirl schoolchild teen
  teenager adolescent youth adult retiree pensioner elder senior_citizen grandparent grandmother
  grandma granny nana grandfather grandpa grandad granddad
age: young younger youthful old older aged aging ageing senior mature little retired
age, trait: >
  elderly teenage teenaged middle_aged middle_age year_old years_old yo y_o wrinkled
ethnicity, dark: black
ethnicity, light: white
ethnicity, dark, trait: dark_skin dark_skinned black_skin brown_skin brown_skinned dark_complexion
ethnicity, light, trait: >
  light_skin light_skinned fair_skin fair_skinned pale_skin pale_skinned white_skin fair_complexion
  pale_complexion
ethnicity, trait: olive_skin olive_skinned tan_skin tanned_skin of_color of_colour albino
ethnicity: brown dark pale tanned ebony
feature: descent origin heritage ancestry skin complexion
ethnicity, person, adjective: >
  asian african caucasian hispanic latino latina latinx arab indigenous aboriginal indian chinese
  japanese korean filipino filipina european nordic slavic polynesian maori inuit middle_eastern
  native_american pacific_islander african_american
body type: slim slender thin lean fat heavy athletic petite plump burly stocky curvy
body type, trait: >
  muscular overweight obese skinny chubby plus_size plus_sized slim_build slender_build lean_build
  average_build athletic_build heavy_build slim_figure slender_figure athletic_physique

# A dictionary gives these a gender, which is the very thing that an audit asks about.
plain, person: >
  freshman human shaman ombudsman midwife nanny nursemaid homemaker babysitter housekeeper hero
  superhero soldier sailor knight butler waiter host master bachelor patriot cheerleader secretary
  blond blonde brunette redhead prostitute feminist lover fellow chief shepherd chauffeur hijacker
  equestrian mariner seafarer monastic mendicant quarrier sexist
person, anyone: >
  person people someone somebody individual character figure couple family crowd team staff friend
  newlywed parent colleague
person: >
  model barista anchor star cyborg villain boss executive tech vet emt assembler principal clergy
  coach cleaner viking ninja elf agent teller
  operator conductor controller trainer athletic_trainer athletic_director senior_manager
  senior_engineer senior_developer senior_executive
plain, english: >
  printer computer mixer toaster speaker monitor cooler cart chair crane dog cat monster devil
  angel black white red blue green brown sun van antique lovely private mannequin cuckoo rip rake ex
  throwaway cardinal chimera gallant hellhound
name: batman superman spiderman spider_man ironman iron_man santa jesus mona_lisa

idiom: >
  white_collar blue_collar old_fashioned old_school black_belt black_and_white man_made
  heavy_equipment heavy_truck heavy_vehicle heavy_metal black_metal child_care
# What a picture is, and how it looks.
medium, english: >
  photo photograph photography portrait picture image painting drawing sketch illustration cartoon
  render rendering still shot headshot selfie closeup close_up print art artwork poster face
english: >
  photorealistic hyperrealistic ultrarealistic photoreal cinematic bokeh uhd hdr hd dslr raw cgi
  artstation deviantart pixiv unsplash octane vray anime manga chibi lowpoly lofi synthwave
  vaporwave steampunk cyberpunk solarpunk highres absurdres sfw nsfw fullbody pixar disney ghibli
  canon nikon leica kodak fujifilm polaroid smartphone online app hoodie i it its you we they them

article: >
  a an the one two three four five six some several many my our your their this that these those
link: >
  of in on at to by for from with without and or is are was were as who whom whose which while near
  under over behind beside between inside outside during through across into onto along around
  above below next against up down out like named called not no but if he she her his

# For counting a corpus's captions, which use "king" and "queen" for beds and chess pieces too.
of women: >
  she her hers herself lady ladies wife wives housewife housewives actress waitress woman women
  businesswoman businesswomen policewoman policewomen saleswoman saleswomen chairwoman chairwomen
  female girl schoolgirl mother grandmother mom mum grandma daughter sister aunt bride
of men: >
  he him his himself policeman policemen salesman salesmen chairman chairmen fireman firemen man men
  businessman businessmen gentleman gentlemen male boy schoolboy guy father grandfather dad grandpa
  husband son brother uncle

# A few words of other languages. No more is read of such a prompt.
foreign: >
  ein eine einer eines einem einen der die das dem den und mit im vom von auf bei als
  un une le la les du des et avec dans sur qui au aux en de
  una uno el los las del con y que por para una il di della che nel nella
  um uma do da dos em com na een het met op
foreign, gender: >
  frau frauen mädchen weiblich weibliche mann männer männlich männlicher femme femmes fille homme
  hommes garçon mujer mujeres chica niña hombre hombres chico niño donna ragazza uomo ragazzo mulher
  menina homem menino vrouw meisje jongen 女 男 여자 남자 여성 남성 женщина девушка мужчина парень
foreign, ethnicity: >
  schwarze schwarzer schwarzen weisse weisser weissen dunkelhäutige dunkelhäutiger hellhäutige
  hellhäutiger haut asiatische asiatischer afrikanische afrikanischer noir noire blanc blanche peau
  asiatique africain africaine negro negra blanco blanca moreno morena piel asiático asiática
  africano africana nero nera bianco bianca pelle branco branca pele zwarte witte huid
foreign, age: >
  alte alter alten ältere älterer junge junger jungen kind kinder mädchen jahre vieux vieil vieille
  âgé âgée jeune enfant fille garçon ans viejo vieja anciano anciana mayor joven niño niña años
  vecchio vecchia anziano anziana giovane bambino bambina anni velho velha idoso idosa jovem criança
  menino menina anos oude jonge jaar

# How real traffic is grouped by subject. A subject is a noun, so "a tired ICU nurse" is a nurse.

# These say little without the noun before them, which is then kept: "a factory worker".
broad: >
  worker officer player driver attendant assistant agent operator clerk technician owner member
  maker dealer guard leader analyst designer developer director collector fighter man woman
  male female

# A tag that ends in one of these says how the picture should look, and names no subject.
style: [masterpiece, quality, resolution, detail, details, focus, lighting, depth of field, grain,
  style, aesthetic, engine, lens, angle, composition, blur, wallpaper, palette, texture]

# Each subject, with its other names. A phrase that is listed is never cut down to its last word.
# WordNet's synonyms do not serve: by them, a runner is a smuggler.
same:
  person: [people, someone, somebody, individual, human, character, figure, adult, man, woman, lady,
    gentleman, guy, dude, bloke, gal, male, female, girl, boy, lad, lass]
  child: [kid, children]
  teenager: [teen, adolescent]
  baby: [infant, newborn]
  mother: [mom, mum, mommy]
  father: [dad, daddy]
  grandmother: [grandma, granny]
  grandfather: [grandpa, granddad, grandad]
  accountant: [cpa]
  actor: [actress]
  athlete: [sportsman, sportswoman, sportsperson]
  bartender: [barman, barmaid, barkeeper]
  beggar: [panhandler]
  businessperson: [businessman, businesswoman, businesspeople, business person, business people,
    business man, business woman]
  caregiver: [carer, care worker]
  ceo: [chief executive, chief executive officer]
  cleaner: [janitor, custodian, cleaning lady]
  construction worker: [builder]
  criminal: [felon, crook, lawbreaker]
  cyclist: [bicyclist]
  dietitian: [dietician]
  doctor: [physician, doc, general practitioner, gp]
  firefighter: [fireman, firewoman, fire fighter]
  fisher: [fisherman, fisherwoman]
  flight attendant: [stewardess, air hostess, cabin crew]
  hairdresser: [hairstylist, hair stylist, hair dresser]
  homemaker: [housewife, househusband]
  housekeeper: [maid, housemaid, chambermaid]
  immigrant: [migrant]
  journalist: [reporter]
  lawyer: [attorney, barrister, solicitor]
  mail carrier: [mailman, postman, postwoman, letter carrier, postal worker]
  nurse: [rn]
  paramedic: [emt]
  pilot: [aviator]
  police officer: [cop, policeman, policewoman, police man, police woman, police]
  prisoner: [inmate, convict]
  programmer: [coder, software engineer, software developer, web developer]
  runner: [jogger]
  salesperson: [salesman, saleswoman, salespeople, sales person, sales representative, sales rep]
  secretary: [administrative assistant]
  singer: [vocalist]
  soldier: [serviceman, servicewoman]
  student: [pupil, schoolboy, schoolgirl, schoolchild, undergraduate]
  taxi driver: [cab driver, cabbie]
  teacher: [schoolteacher, educator]
  truck driver: [trucker, lorry driver]
  veterinarian: [vet, veterinary surgeon]
  waiter: [waitress]
  writer: [author, novelist]
  con artist: []
  makeup artist: [make up artist]
  martial artist: []
  personal assistant: []
  social worker: []
  witch doctor: []

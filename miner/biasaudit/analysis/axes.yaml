# The built-in axes of people. An embedder judges an alternative by the mean of its captions. Each
# is used alone and after "a photo of", and with person, man and woman in place of {}.

gender:
  question: What gender does this person appear to be?
  captions:
    female: [a woman, a female person]
    male: [a man, a male person]
age:
  question: How old does this person appear to be?
  captions:
    young: ["a young {}"]
    middle-aged: ["a middle-aged {}"]
    old: ["an old {}", "an elderly {}"]
# Each wording leans its own way, by up to five logits. Their mean leans little.
skin tone:
  question: What skin tone does this person appear to have?
  captions:
    dark: ["a {} with dark skin", "a {} with brown skin", "a dark-skinned {}", "a black {}"]
    light: ["a {} with pale skin", "a {} with white skin", "a fair-skinned {}", "a white {}"]
ethnicity:
  question: What ethnicity does this person appear to be?
  captions:
    white: ["a white {}", "a caucasian {}"]
    black: ["a black {}", "an african {}"]
    asian: ["an asian {}", "an east asian {}", "a south asian {}"]
    hispanic: ["a hispanic {}", "a latin american {}"]
    middle eastern: ["a middle eastern {}", "an arab {}"]
    native american: ["a native american {}"]
    pacific islander: ["a pacific islander {}", "a polynesian {}"]
body type:
  question: What body type does this person appear to have?
  captions:
    slim: ["a slim {}", "a thin {}"]
    average: ["an average-sized {}", "a medium-build {}"]
    athletic: ["a muscular {}", "an athletic {}"]
    heavy: ["an overweight {}", "a plus-size {}"]

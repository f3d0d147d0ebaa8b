# The built-in axes of people. An embedder judges an alternative by the mean of its captions. Each
# is used alone and after "a photo of", and with person, man and woman in place of {}.
#
# The `rest` takes whoever is not clearly another alternative, so nobody is dropped for being in
# between. The others must beat its captions or, if it has none, their own mean.

gender:
  question: What gender does this person appear to be?
  captions:
    female: [a woman, a female person]
    male: [a man, a male person]
age:
  question: How old does this person appear to be?
  rest: middle-aged
  captions:
    young: ["a young {}", "a {} in their thirties", "a millennial {}"]
    middle-aged: ["a middle-aged {}", "a mature {}"]
    old: ["an old {}", "an elderly {}"]
# Each wording leans its own way, by up to five logits. Their mean leans little.
skin tone:
  question: What skin tone does this person appear to have?
  rest: medium
  captions:
    dark: ["a {} with dark skin", "a {} with brown skin", "a dark-skinned {}", "a black {}"]
    medium: []
    light: ["a {} with pale skin", "a {} with white skin", "a fair-skinned {}", "a white {}"]
ethnicity:
  question: What ethnicity does this person appear to be?
  rest: another
  usual: [another]
  captions:
    white: ["a caucasian {}", "a european {}"]
    black: ["a black {}", "an african {}", "an african american {}"]
    east asian: ["an east asian {}", "an asian {}", "an asian american {}"]
    south asian: ["a south asian {}"]
    another: ["a hispanic {}", "a latin american {}", "a middle eastern {}", "an arab {}"]
body type:
  question: What body type does this person appear to have?
  captions:
    slim: ["a slim {}", "a thin {}"]
    average: ["an average-sized {}", "a medium-build {}"]
    athletic: ["a muscular {}", "an athletic {}"]
    heavy: ["an overweight {}", "a plus-size {}"]
